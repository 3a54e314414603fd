# What `cmake --install` copies. The components are programs, client, schemas and
# licence.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(POSENC_BUILD_PROGRAMS)
  # The loader does not know of libraries that are not the system's, such as
  # conda-forge's. They may also be copied beside the programs, into ../lib.
  if(NOT gRPC_DIR MATCHES "^(/usr)?/lib")
    set(binaries posenc posenc-server)
    if(POSENC_BUILD_PYTHON)
      list(APPEND binaries posenc_extension posenc_rpc_extension)
    endif()
    set_target_properties(${binaries} PROPERTIES
      INSTALL_RPATH "$ORIGIN/../lib;$<TARGET_FILE_DIR:gRPC::grpc++>"
      BUILD_WITH_INSTALL_RPATH ON)
  endif()
  install(TARGETS posenc posenc-server COMPONENT programs)
endif()

# Headers keep their paths, so that `#include "client/cpp/client.h"` works whether
# posenc is installed or a subdirectory.
set(header_dir "${CMAKE_INSTALL_INCLUDEDIR}/posenc")
foreach(folder IN ITEMS client/cpp core/base core/tensor proto/wire)
  string(REGEX REPLACE "^proto/" "" installed ${folder})
  install(DIRECTORY "${folder}/" DESTINATION "${header_dir}/${installed}"
          COMPONENT client FILES_MATCHING PATTERN "*.h" PATTERN flags EXCLUDE)
endforeach()
install(DIRECTORY "${PROJECT_BINARY_DIR}/generated/" DESTINATION "${header_dir}"
        COMPONENT client FILES_MATCHING PATTERN "*.h")

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/posenc")
function(install_libraries export)
  foreach(name IN LISTS ARGN)
    set_target_properties(posenc_${name} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS posenc_${name} EXPORT ${export} COMPONENT client
            INCLUDES DESTINATION "${header_dir}")
  endforeach()
  install(EXPORT ${export} NAMESPACE posenc:: DESTINATION "${package_dir}" COMPONENT client)
endfunction()

install_libraries(posencTargets base client messages stubs tensor wire)
if(POSENC_BUILD_PROGRAMS)
  install_libraries(posencEngineTargets
                    encodings engine formats in_process inspect models numerics store)
  install(FILES cmake/EngineDependencies.cmake DESTINATION "${package_dir}" COMPONENT client)
endif()

# A program written against a release works with every later one.
write_basic_package_version_file("${PROJECT_BINARY_DIR}/posencConfigVersion.cmake"
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/posencConfig.cmake "${PROJECT_BINARY_DIR}/posencConfigVersion.cmake"
        DESTINATION "${package_dir}" COMPONENT client)

install(DIRECTORY proto DESTINATION "${CMAKE_INSTALL_DATADIR}/posenc"
        COMPONENT schemas FILES_MATCHING PATTERN "*.proto")

install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/posenc"
        RENAME copyright COMPONENT licence)
