# The Debian package, which `cpack` makes from a build on the system's libraries.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The posenc maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "The server, the command line, the C++ client library and the schemas.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

# Depends is what the programs link. Recommends is what compiling against the client
# takes; Debian's gRPC package for CMake does not load without the protoc plugins.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "libabsl-dev, libgrpc++-dev, libprotobuf-dev, libxxhash-dev, pkg-config, protobuf-compiler-grpc")

include(CPack)
