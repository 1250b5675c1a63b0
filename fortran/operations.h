/* The C preprocessor turns this into the library's list of public operations, for tables.cmake. */
#include <adfold/detail/public.h>

#define AD_DETAIL_VISIT(name, operands) listed_operation(name, operands)
AD_DETAIL_PUBLIC_OPERATIONS
