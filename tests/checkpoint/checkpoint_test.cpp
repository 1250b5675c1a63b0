// ad_checkpoint_loop. Its topics are one translation unit, since compiling is most of their cost.
#include "checkpoint/company.hpp"
#include "checkpoint/failures.hpp"
#include "checkpoint/gradients.hpp"
#include "checkpoint/schedules.hpp"
