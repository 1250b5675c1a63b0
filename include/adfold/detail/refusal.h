/* Lets inline code fail as the library does. */
#ifndef ADFOLD_DETAIL_REFUSAL_H
#define ADFOLD_DETAIL_REFUSAL_H

#include <adfold/array.h>

/* Notes a cause on the tape, which may be null, and returns an array that carries the status. */
AD_API ad_array ad_detail_refuse_array_v2(ad_tape *tape, ad_status status, const char *cause);

/* Notes a cause that no value carries, so that every sweep fails until the next reset. Returns the
 * status. */
AD_API ad_status ad_detail_break_v2(ad_tape *tape, ad_status status, const char *cause);

#endif
