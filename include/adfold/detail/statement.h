/* Records +, -, * and / in place, on x86-64. It does what adf_find_room and adf_fill_sum do in
 * tape/record.h, which serve where this does not. It is assembly because a compiler then sees one
 * instruction for each operation: as C, a long model took more than twice as long to compile. */
#ifndef ADFOLD_DETAIL_STATEMENT_H
#define ADFOLD_DETAIL_STATEMENT_H

#include <adfold/detail/layout.h>
#include <stddef.h>

#ifdef __has_feature
#if __has_feature(thread_sanitizer) || __has_feature(address_sanitizer) || \
    __has_feature(memory_sanitizer)
#define AD_DETAIL_SANITIZED
#endif
#elif defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define AD_DETAIL_SANITIZED
#endif

AD_DETAIL_INLINE uint64_t ad_detail_bits(double x) {
  uint64_t bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  return bits;
}

/* A sanitizer cannot see into assembly, and unoptimised code gains nothing by it. */
#if defined(__x86_64__) && defined(__LP64__) && defined(__OPTIMIZE__) && \
    !defined(__OPTIMIZE_SIZE__) && !defined(AD_DETAIL_SANITIZED)
#define AD_DETAIL_RECORDS_IN_PLACE

// clang-format off
/* Turns `index`, which holds an id's distance from the window's start, into its index. */
#define AD_DETAIL_ASM_WINDOW(index, outside)  \
  "cmp %c[span](%[lane]), %[" index "]\n"     \
  "jae " outside "\n"                         \
  "shr %[" index "]\n"                        \
  "add %c[first](%[lane]), %k[" index "]\n"

/* The same by the table of known blocks, with the hash of adf_known_entry. */
#define AD_DETAIL_ASM_KNOWN(index, id)                  \
  "mov %[" id "], %[at]\n"                              \
  "shr $9, %[at]\n"                                     \
  "imul $-0x61C8864F, %k[at], %k[at]\n"                 \
  "shr $24, %k[at]\n"                                   \
  "mov %c[shifts](%[lane],%[at],8), %[" index "]\n"     \
  "add %[" id "], %[" index "]\n"                       \
  "cmp $511, %[" index "]\n"                            \
  "ja 9f\n"                                             \
  "shr %[" index "]\n"                                  \
  "add %c[indices](%[lane],%[at],4), %k[" index "]\n"

/* Ends a statement that has so many bytes of partials. tape/statement.h has the kinds. */
#define AD_DETAIL_ASM_END(bytes, kind)  \
  "mov %k[i], " bytes "(%[at])\n"       \
  "mov %k[j], " bytes "+4(%[at])\n"     \
  "movb $" kind ", " bytes "+8(%[at])\n" \
  "add $" bytes "+9, %[at]\n"

/* The usual case runs straight through, and the others lie out of its way, in a subsection. The
 * braces serve gcc with -masm=intel; clang then needs AD_NO_INLINE. */
#define AD_DETAIL_ASM_RECORD(usual, others)                                                        \
  ad_detail_lane *lane = ad_detail_lane_v2;                                                        \
  uint64_t id, i, j, at;                                                                           \
  __asm__ volatile(                                                                                \
      "{|.att_syntax noprefix\n}"                                                                  \
      "mov %c[shift](%[lane]), %[i]\n"                                                             \
      "lea (%[y],%[i]), %[j]\n"                                                                    \
      "add %[x], %[i]\n"                                                                           \
      AD_DETAIL_ASM_WINDOW("i", "5f")                                                              \
      "1:" AD_DETAIL_ASM_WINDOW("j", "6f")                                                         \
      "2: cmp %k[i], %k[j]\n"                                                                      \
      "je 9f\n"                                                                                    \
      "mov %c[next](%[lane]), %[id]\n"                                                             \
      "cmp %c[end](%[lane]), %[id]\n"                                                              \
      "je 9f\n"                                                                                    \
      "mov %c[place](%[lane]), %[at]\n"                                                            \
      usual                                                                                        \
      "3: mov %[at], %c[place](%[lane])\n"                                                         \
      "lea 2(%[id]), %[i]\n"                                                                       \
      "mov %[i], %c[next](%[lane])\n"                                                              \
      "prefetcht0 768(%[at])\n"                                                                    \
      "4:\n"                                                                                       \
      ".subsection 1\n"                                                                            \
      "5:" AD_DETAIL_ASM_KNOWN("i", "x") "jmp 1b\n"                                                \
      "6:" AD_DETAIL_ASM_KNOWN("j", "y") "jmp 2b\n"                                                \
      others                                                                                       \
      "9: xor %k[id], %k[id]\n"                                                                    \
      "jmp 4b\n"                                                                                   \
      ".previous\n"                                                                                \
      "{|.intel_syntax noprefix\n}"                                                                \
      : [id] "=&r"(id), [i] "=&r"(i), [j] "=&r"(j), [at] "=&r"(at), "+m"(*lane)                    \
      : [lane] "r"(lane), [x] "r"(x), [y] "r"(y),                                                  \
        [by_x] "r"(ad_detail_bits(by_x)), [by_y] "r"(ad_detail_bits(by_y)),                        \
        [shift] "i"(offsetof(ad_detail_lane, window_shift)),                                       \
        [span] "i"(offsetof(ad_detail_lane, window_span)),                                         \
        [first] "i"(offsetof(ad_detail_lane, window_index)),                                       \
        [next] "i"(offsetof(ad_detail_lane, next_id)),                                             \
        [end] "i"(offsetof(ad_detail_lane, end_id)),                                               \
        [place] "i"(offsetof(ad_detail_lane, next_statement)),                                     \
        [one] "i"(offsetof(ad_detail_lane, omitted_partial)),                                      \
        [shifts] "i"(offsetof(ad_detail_lane, known.shift)),                                       \
        [indices] "i"(offsetof(ad_detail_lane, known.index))                                       \
      : "cc");                                                                                     \
  return id

/* The smallest statement for a sum or a difference. `sign` changes that of a stored partial. */
#define AD_DETAIL_ASM_SUM(kind, sign)                                                   \
  AD_DETAIL_ASM_RECORD(                                                                 \
      "cmp %c[one](%[lane]), %[by_x]\n"                                                 \
      "jne 7f\n"                                                                        \
      "cmp %c[one](%[lane]), %[by_y]\n"                                                 \
      "jne 8f\n"                                                                        \
      AD_DETAIL_ASM_END("0", kind),                                                     \
      "7: mov %[by_x], (%[at])\n"                                                       \
      AD_DETAIL_ASM_END("16", "3")                                                      \
      "jmp 0f\n"                                                                        \
      "8:" AD_DETAIL_ASM_END("8", "2")                                                  \
      "0: mov %[by_y], %[i]\n"                                                          \
      sign                                                                              \
      "mov %[i], -17(%[at])\n"                                                          \
      "jmp 3b\n")

/* Each returns the new variable's id, or 0 if the lane is not ready or x and y are one variable. */

AD_DETAIL_INLINE uint64_t ad_detail_try_sum(uint64_t x, double by_x, uint64_t y, double by_y) {
  AD_DETAIL_ASM_SUM("0", "");
}

AD_DETAIL_INLINE uint64_t ad_detail_try_difference(uint64_t x, double by_x, uint64_t y,
                                                   double by_y) {
  AD_DETAIL_ASM_SUM("1", "btc $63, %[i]\n");
}

AD_DETAIL_INLINE uint64_t ad_detail_try_product(uint64_t x, double by_x, uint64_t y, double by_y) {
  AD_DETAIL_ASM_RECORD("mov %[by_x], (%[at])\n"
                       "mov %[by_y], 8(%[at])\n"
                       AD_DETAIL_ASM_END("16", "3"), "");
}
// clang-format on

#endif

#endif
