// A random program, as data. It is a list of statements that read arrays and write them.
#ifndef ADFOLD_TESTS_RANDOM_PROGRAM_HPP
#define ADFOLD_TESTS_RANDOM_PROGRAM_HPP

#include <deque>
#include <string>

#include "random/choices.hpp"
#include "random/vocabulary.hpp"

namespace random_programs {

using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;
using RangeList = std::vector<int>;
using RangeSet = uint32_t;  // a bit for each of a statement's ranges
enum { kMostRanges = 32, kMostSlots = 32, kMostRecurrences = 2, kMostTerms = 8 };

template <class List>
int Count(const List &list) {
  return static_cast<int>(list.size());
}

struct Expression;
using Expressions = std::vector<const Expression *>;

struct Expression {
  enum Kind {
    // Numbers.
    kNumber,
    kRead,      // of array `which`; NaN if out of range, which only a dead arm is
    kApply,     // an operation
    kValueOf,   // an index
    kPart,      // value `which` of an expression that has several
    kPrevious,  // value `which` of recurrence number `integer`, before the step
    // Several numbers.
    kFold,        // of the operands, over `bound`
    kLocate,      // the same, for the operands at the first winner
    kList,        // a reduction of the operands themselves
    kRecurrence,  // number `which`: the initial values, then the next; `integer` is the direction
    // Indices.
    kInteger,
    kRange,
    kLookup,  // in map `which`
    kFloor,
    kChoose,
    kShift,  // these three by `integer`
    kWrap,
    kDivide,
    kPlus,
    kMinus,
    kTimes,
    kLesser,
    kGreater
  };
  Kind kind;
  Expressions operands = {};
  int which = 0;
  int64_t integer = 0;
  double number = 0;
  const Operation *operation = nullptr;
  const Reducer *reducer = nullptr;
  RangeList bound = {};
  RangeSet ranges = 0;  // on which it depends
  int serial = 0;
  mutable int slot = -1;  // where a walker keeps it, if it is shared or dear
};

struct Range {
  const Expression *index, *begin, *end;
  int64_t low, high, longest;  // it stays in [low, high), and takes at most so many values
  bool is_ragged;
};

struct Item {
  enum Kind {
    kMap,     // makes the array
    kStore,   // assigns to it, or joins into it
    kFold,    // makes it, with an element for each point of the first `place.size()` ranges
    kLocate,  // the last terms are each range plus 1, which most forms take from the location
    kScan
  };
  Kind kind;
  int array = 0;
  const Reducer *reducer = nullptr;
  RangeList ranges = {};  // the outermost first
  Expressions terms = {}, place = {};
  bool is_variant = false;  // a scan is exclusive, and a fold joins its statement's ad_kernel
};

enum class Form { kScalar, kUserThreads, kLoop, kKernel, kMixed };

// Its items all read the arrays as they were before it.
struct Statement {
  std::vector<Range> ranges;
  std::vector<Item> items;
  std::array<uint32_t, kMostRanges> slots_by_range = {};  // that a change of the range outdates
  std::vector<int> reads;
  int recurring_range = -1;
  Form form = Form::kKernel;  // where forms are mixed
  bool releases = false;      // its ranges, and the arrays that it replaces
};

struct Array {
  enum Origin { kInput, kScalars, kBorrowed, kConstant, kResult };
  enum Layout { kDense, kColumnMajor, kPadded, kBackwards };
  Integers extents;
  Origin origin = kResult;
  Layout layout = kDense;
  Numbers values = {}, tangents = {};
  Numbers seeds = {};  // one for each element, if it is written and so is an output
  bool is_written = false;

  bool IsActive() const { return origin < kConstant; }
};

struct Program {
  std::vector<Array> arrays;
  std::vector<Integers> maps;
  std::vector<Statement> statements;
  // The statements run this many times. The last output, the cost, sums element 0 of the last
  // array that they write over the steps.
  int steps = 1;
  double cost_seed = 0;
  int64_t room = 0;  // about the most points of a statement
  bool has_primitive = false;
  std::deque<Expression> expressions;

  int CostArray() const { return statements.back().items.back().array; }
};

enum class Style {
  kAny,      // mostly small
  kTiled,    // with enough points for several tiles, and so threads
  kCompiled  // a pass compiles as slowly as a hundred programs run, so few and long ones
};

Program Write(Choices &choices, Style style);

// Text for people.
std::string Describe(const Program &program);
std::string Shortest(double number);

}  // namespace random_programs

#endif
