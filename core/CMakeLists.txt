# One library per folder. Each may use only those above it.
add_subdirectory(base)
add_subdirectory(json)
add_subdirectory(tensor)
