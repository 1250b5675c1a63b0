/* The version. A program written or built for one release works with every later one. */
#ifndef ADFOLD_VERSION_H
#define ADFOLD_VERSION_H

#include <adfold/detail/config.h>

/* The version of these headers. */
#define AD_VERSION_MAJOR 0
#define AD_VERSION_MINOR 1
#define AD_VERSION_PATCH 0

/* The version of the library which is running, as in "0.1.0". The text is static. */
AD_API const char *ad_version(void);

#endif
