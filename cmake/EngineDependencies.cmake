# The libraries that the engine links. find_package(posenc COMPONENTS in_process) reads
# this file too.

find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
find_package(nlohmann_json CONFIG REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(png REQUIRED IMPORTED_TARGET libpng)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr)

# Debian has no AWS SDK. Without it, an s3:// store is refused.
find_package(aws-cpp-sdk-core CONFIG QUIET)
find_package(aws-cpp-sdk-s3 CONFIG QUIET)
