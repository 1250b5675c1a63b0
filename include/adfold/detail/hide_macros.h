/* Sets aside the macros of older headers, such as windows.h and X11's, that have the names of our
 * operations, until restore_macros.h. The pair may nest, so neither has a guard. */
#pragma push_macro("min")
#pragma push_macro("max")
#pragma push_macro("Complex")
#undef min
#undef max
#undef Complex
