# Defines adfold::adfold, which is shared, and adfold::adfold_static.
include("${CMAKE_CURRENT_LIST_DIR}/adfold-targets.cmake")
