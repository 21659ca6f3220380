find_package(Protobuf REQUIRED)
find_library(ONNX_PROTO onnx_proto REQUIRED)

edgewise_module(formats COLD USES graph host LINKS ${ONNX_PROTO} protobuf::libprotobuf)
target_compile_definitions(edgewise_formats PRIVATE ONNX_NAMESPACE=onnx ONNX_ML=1)
