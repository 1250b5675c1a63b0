/* The library's version, as text. */
#include <adfold/version.h>

#define TEXT(number) #number
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *ad_version(void) {
  return DOTTED(AD_VERSION_MAJOR, AD_VERSION_MINOR, AD_VERSION_PATCH);
}
