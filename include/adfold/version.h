/* The version. A program keeps working when it is rebuilt for a later release. */
#ifndef ADFOLD_VERSION_H
#define ADFOLD_VERSION_H

#include <adfold/detail/config.h>

/* The version of these headers. */
#define AD_VERSION_MAJOR 0
#define AD_VERSION_MINOR 2
#define AD_VERSION_PATCH 0

/* The version of the library which is running, as in "0.2.0". The text is static. */
AD_API const char *ad_version(void);

#endif
