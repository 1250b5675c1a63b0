# The warnings for the project's own targets. They never reach a user's.
function(adfold_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C>:-Wconversion;-Wstrict-prototypes;-Wmissing-prototypes;-Wvla;-Wundef>")
  # Fortran has no way to say that a callback leaves an argument unused.
  set(fortran -std=f2018 -fimplicit-none -Wimplicit-interface -Wno-unused-dummy-argument)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:Fortran>:${fortran}>")
  if(ADFOLD_STRICT)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  # Valgrind 3.19 cannot read the DWARF 5 that Clang writes.
  target_compile_options(${target} PRIVATE $<$<C_COMPILER_ID:Clang>:-fdebug-default-version=4>)
endfunction()
