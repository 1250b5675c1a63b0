/* Sets aside, until restore_macros.h, the macros that have the names of our operations: those of
 * older headers, such as windows.h and X11's, and those with which programs rename libm's
 * functions. The pair may nest, so neither has a guard. */
#pragma push_macro("min")
#pragma push_macro("max")
#pragma push_macro("Complex")
#pragma push_macro("exp10")
#pragma push_macro("j0")
#pragma push_macro("j1")
#pragma push_macro("jn")
#pragma push_macro("y0")
#pragma push_macro("y1")
#pragma push_macro("yn")
#undef min
#undef max
#undef Complex
#undef exp10
#undef j0
#undef j1
#undef jn
#undef y0
#undef y1
#undef yn
