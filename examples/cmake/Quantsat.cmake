find_program(QUANTSAT quantsat REQUIRED)

# add_quantized_model(<name> MODEL <file> [SAMPLES <file>] [DEPENDS <file>...] [FLAGS <flag>...])
#
# Builds <name>.onnx. DEPENDS lists other files that quantsat reads: external data, a target
# file or a profile.
function(add_quantized_model name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "MODEL;SAMPLES" "DEPENDS;FLAGS")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}.onnx")
  if(ARG_SAMPLES)
    list(APPEND ARG_FLAGS --samples "${ARG_SAMPLES}")
  endif()
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${QUANTSAT}" quantize "${ARG_MODEL}" -o "${output}" ${ARG_FLAGS}
    DEPENDS "${ARG_MODEL}" ${ARG_SAMPLES} ${ARG_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Quantizing ${ARG_MODEL}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${output}")
endfunction()
