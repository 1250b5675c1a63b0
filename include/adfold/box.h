/* What loops and kernels share. */
#ifndef ADFOLD_BOX_H
#define ADFOLD_BOX_H

enum { AD_MAX_RANK = 6 };

#endif
