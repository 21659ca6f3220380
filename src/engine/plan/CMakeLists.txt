find_program(FLATC flatc REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/plan_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/plan.fbs
  DEPENDS plan.fbs)
add_custom_target(edgewise_plan_schema DEPENDS ${generated}/plan_generated.h)

edgewise_module(plan USES base ops)
add_dependencies(edgewise_plan edgewise_plan_schema)
target_include_directories(edgewise_plan SYSTEM PRIVATE ${generated})
