# The modules, as folders of src/. Each may use only those before it. Those up to `runner` go to the device.
set(EDGEWISE_MODULES
    base
    engine/ops engine/kernels engine/plan engine/runtime engine/pipeline engine/opencl engine/api
    runner
    host
    compiler/graph compiler/formats compiler/analysis compiler/emit compiler/quant
    targets/devices targets/backends
    evaluation/data evaluation/metrics evaluation/inference evaluation/tasks evaluation/validation evaluation/timing
    workflow
    report
    cli)
