// A tape that destroys itself.
#ifndef ADFOLD_TESTS_SUPPORT_TAPE_HPP
#define ADFOLD_TESTS_SUPPORT_TAPE_HPP

#include <adfold/adfold.h>

#include <string>

class Tape {
 public:
  explicit Tape(int threads = 0, const char *executor = nullptr, size_t memory_limit = 0) {
    ad_tape_options options = {};
    options.size = sizeof options;
    options.threads = threads;
    options.executor = executor;
    options.memory_limit = memory_limit;
    tape_ = ad_tape_create(&options);
  }
  explicit Tape(const ad_tape_options &options) : tape_(ad_tape_create(&options)) {}
  Tape(const Tape &) = delete;
  Tape &operator=(const Tape &) = delete;
  ~Tape() { ad_tape_destroy(tape_); }

  operator ad_tape *() const { return tape_; }
  std::string Message() const { return ad_tape_message(tape_); }
  bool Says(const std::string &words) const { return Message().find(words) != std::string::npos; }

 private:
  ad_tape *tape_;
};

#endif
