/* Compilers that run while the program goes on. None outlives the program's exit, and a child that
 * is forked meanwhile neither waits for them nor kills them. */
#ifndef ADFOLD_EXECUTORS_JIT_BACKGROUND_H
#define ADFOLD_EXECUTORS_JIT_BACKGROUND_H

#include "executors/jit/routines.h"

/* False if the routine is being compiled already, or if enough others are. It never waits. */
bool adf_background_has_room(const adf_routine *routine);

/* Starts a compiler, takes over the build and returns true. The routine later gets its code, or its
 * `failure`. It returns false if there is no room, if another process is compiling the same, or if
 * the outcome is known at once. */
bool adf_build_in_background(adf_build *build, adf_routine *routine);

#endif
