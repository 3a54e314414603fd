# The real programs, driven by pytest: one CTest test for each file.

set(POSENC_PYTHON "" CACHE FILEPATH "A Python that has NumPy and pytest")
if(NOT POSENC_PYTHON)
  function(has_test_modules result python)
    execute_process(COMMAND "${python}" -c "import numpy, pytest"
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  unset(POSENC_PYTHON CACHE)
  find_program(POSENC_PYTHON python3 VALIDATOR has_test_modules)
endif()
if(NOT POSENC_PYTHON)
  message(WARNING "No python3 has NumPy and pytest, so the end-to-end tests will fail")
endif()

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  add_test(NAME e2e.${name} COMMAND "${POSENC_PYTHON}" -B -m pytest -q "${file}")
  set_tests_properties(e2e.${name} PROPERTIES
    ENVIRONMENT "POSENC_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endforeach()
