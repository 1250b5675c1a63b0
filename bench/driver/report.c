/* See report.h. */
#include "report.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "peers/peers.h"

void report_heading(const options *o) {
  if (o->csv) {
    puts("workload,size,form,executor,threads,ms,by_hand_ms,bytes,error");
    return;
  }
  printf("Size %s. Workloads, peers and by_hand were built with\n  %s\n", o->size, BENCH_FLAGS);
  if (!by_hand_form.entries->workload)
    puts("by_hand is absent: it needs x86-64, SLEEF, and clang or gcc 12.");
  printf("\n%-11s%-8s%-10s%7s%11s%12s%11s%11s%10s\n", "workload", "form", "executor", "threads",
         "ms", "by_hand ms", "/ by_hand", "MB", "error");
}

/* Prints a number to the right of `width` columns, or only the blanks if it is not known. */
static void print_known(int width, int decimals, double number) {
  if (isnan(number))
    printf("%*s", width, "");
  else
    printf("%*.*f", width, decimals, number);
}

static const char *executor_of(setting s) { return s.executor ? s.executor : ""; }

void report_row(const options *o, const series *s, int number) {
  outcome result = s->outcomes[number];
  const char *name = workloads[number].name, *executor = executor_of(s->setting);
  if (o->csv) {
    printf("%s,%s,%s,%s,%d,", name, o->size, s->setting.form->name, executor, s->setting.threads);
    print_known(0, 6, result.ms);
    putchar(',');
    print_known(0, 6, s->by_hand_ms[number]);
    putchar(',');
    print_known(0, 0, result.bytes);
    printf(",%.2e\n", result.error);
  } else {
    printf("%-11s%-8s%-10s%7d", name, s->setting.form->name, executor, s->setting.threads);
    print_known(11, 3, result.ms);
    print_known(12, 3, s->by_hand_ms[number]);
    print_known(11, 2, result.ms / s->by_hand_ms[number]);
    print_known(11, 3, result.bytes / 1e6);
    printf("%10.1e%s\n", result.error, is_right(result) ? "" : "  WRONG");
  }
  fflush(stdout);
}

static double right_ms(const series *s, int number) {
  return is_right(s->outcomes[number]) ? s->outcomes[number].ms : NAN;
}

/* One line on the ratios to `other`, or to by_hand if that is null, where both results are right.
 */
static void print_mean(const series *s, const series *other, const char *label) {
  double logs = 0, worst = 0;
  int count = 0, worst_number = 0;
  for (int k = 0; k < WORKLOAD_COUNT; k++) {
    double ratio = right_ms(s, k) / (other ? right_ms(other, k) : s->by_hand_ms[k]);
    if (isnan(ratio) || (k == WORKLOAD_pendulum && s->setting.threads > 1)) continue;
    logs += log(ratio);
    count++;
    if (ratio > worst) worst = ratio, worst_number = k;
  }
  if (!count) return;
  printf("%-8s%-10s%7d  %-12s%9d%9.3f%9.3f %s\n", s->setting.form->name, executor_of(s->setting),
         s->setting.threads, label, count, exp(logs / count), worst, workloads[worst_number].name);
}

static bool is_peer(const form *f) {
  for (const form *const *peer = peers; *peer; peer++)
    if (*peer == f) return true;
  return false;
}

/* Each of adfold's forms is set beside the peers, the C++ and Fortran ones beside the same loops in
 * C, and the traced one beside the kernels that were written by hand. */
static bool is_measured_against(const form *own, const form *other) {
  if (is_peer(other)) return !is_peer(own);
  if (!strcmp(own->name, "traced")) return !strcmp(other->name, "kernel");
  return (!strcmp(own->name, "cxx") || !strcmp(own->name, "fortran")) &&
         !strcmp(other->name, "scalar");
}

void report_means(int count, const series *all) {
  puts("\nGeometric means of the ratios of times. On several threads they leave out pendulum.");
  printf("%-8s%-10s%7s  %-12s%9s%9s%9s\n", "form", "executor", "threads", "over", "workloads",
         "mean", "worst");
  for (const series *s = all; s < all + count; s++) {
    setting own = s->setting;
    print_mean(s, NULL, "by_hand");
    for (const series *other = all; other < all + count; other++) {
      setting theirs = other->setting;
      if (theirs.form == own.form) {
        if (theirs.executor == own.executor && theirs.threads == 1 && own.threads > 1)
          print_mean(s, other, "one thread");
      } else if (is_measured_against(own.form, theirs.form)) {
        if (theirs.form->uses_executor && theirs.executor != own.executor) continue;
        if (theirs.form->serial || theirs.threads == own.threads)
          print_mean(s, other, theirs.form->name);
      }
    }
  }
}
