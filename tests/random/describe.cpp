// Prints a program for people.
#include <charconv>

#include "random/program.hpp"

namespace random_programs {
namespace {

using std::string;
using std::to_string;

// The first few entries of a list.
template <class List, class Show>
string Listed(const List &list, const Show &show) {  // NOLINT(misc-no-recursion)
  const size_t most = 24;
  string text;
  for (size_t k = 0; k < list.size() && k <= most; k++)
    text += (k ? ", " : "") + (k < most ? show(list[k]) : "...");
  return text;
}

string Listed(const Integers &list) {
  return Listed(list, [](int64_t integer) { return to_string(integer); });
}

// NOLINTBEGIN(misc-no-recursion): expressions are shallow trees
class Printer {
 public:
  explicit Printer(const Statement &statement) : statement_(statement) {}

  string Text() const {
    const char *const forms[] = {"scalars", "threads", "loops", "kernels"};
    string text = string("statement (as ") + forms[static_cast<int>(statement_.form)] +
                  " where forms mix" + (statement_.releases ? ", releasing" : "") + "):\n";
    for (const Item &item : statement_.items) text += "  " + Show(item) + "\n";
    return text;
  }

 private:
  string Over(const RangeList &ranges) const {
    return (ranges.empty() ? "" : " for ") + Listed(ranges, [&](int number) {
             const Range &range = statement_.ranges[number];
             return Show(*range.index) + " in [" + Show(*range.begin) + ", " + Show(*range.end) +
                    ")";
           });
  }

  string Show(const Expressions &list) const {
    return Listed(list, [&](const Expression *e) { return Show(*e); });
  }

  string Show(const Item &item) const {
    const char *const kinds[][2] = {{"map", ""},
                                    {"store", ""},
                                    {"fold", "kernel_fold"},
                                    {"fold_loc", "kernel_fold_loc"},
                                    {"inclusive_scan", "exclusive_scan"}};
    return "a" + to_string(item.array) + "[" + Show(item.place) + "] <- " +
           kinds[item.kind][item.is_variant] + "(" +
           (item.reducer ? item.reducer->library->name + string(": ") : "") + Show(item.terms) +
           ")" + Over(item.ranges);
  }

  string Show(const Expression &e) const {
    const char *const names[] = {"floor", "select", "add", "wrap", "div",
                                 "add",   "sub",    "mul", "min",  "max"};
    string operands = Show(e.operands), which = to_string(e.which);
    switch (e.kind) {
      case Expression::kNumber:
        return Shortest(e.number);
      case Expression::kRead:
        return "a" + which + "[" + operands + "]";
      case Expression::kApply:
        return e.operation->name + ("(" + operands + ")");
      case Expression::kValueOf:
        return operands;
      case Expression::kPart:
        return operands + "." + which;
      case Expression::kPrevious:
        return "previous." + which;
      case Expression::kFold:
      case Expression::kLocate:
      case Expression::kList:
        return e.reducer->library->name + string(e.kind == Expression::kLocate ? "_LOC(" : "(") +
               operands + Over(e.bound) + ")";
      case Expression::kRecurrence:
        return (e.integer == AD_DIRECTION_UP ? "recur_up(" : "recur_down(") + operands +
               Over(e.bound) + ")";
      case Expression::kInteger:
        return to_string(e.integer);
      case Expression::kRange:
        return "i" + which;
      case Expression::kLookup:
        return "map" + which + "[" + operands + "]";
      default:
        if (e.kind >= Expression::kShift && e.kind <= Expression::kDivide)
          operands += ", " + to_string(e.integer);
        return names[e.kind - Expression::kFloor] + ("(" + operands + ")");
    }
  }

  const Statement &statement_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

string Shortest(double number) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, number).ptr};
}

string Describe(const Program &program) {
  const char *const origins[] = {"input", "scalar inputs", "borrowed input", "constant", "result"};
  const char *const layouts[] = {"", ", column-major", ", padded", ", backwards"};
  string text;
  for (size_t k = 0; k < program.arrays.size(); k++) {
    const Array &array = program.arrays[k];
    text += "a" + to_string(k) + "[" + Listed(array.extents) + "]: " + origins[array.origin] +
            layouts[array.layout];
    if (array.origin != Array::kResult) text += " {" + Listed(array.values, Shortest) + "}";
    if (array.IsActive()) text += ", tangents {" + Listed(array.tangents, Shortest) + "}";
    if (array.is_written) text += ", seeds {" + Listed(array.seeds, Shortest) + "}";
    text += "\n";
  }
  for (size_t k = 0; k < program.maps.size(); k++)
    text += "map" + to_string(k) + ": {" + Listed(program.maps[k]) + "}\n";
  if (program.steps > 1) text += "in each of " + to_string(program.steps) + " steps:\n";
  for (const Statement &statement : program.statements) text += Printer(statement).Text();
  return text + "cost += element 0 of a" + to_string(program.CostArray()) + ", with seed " +
         Shortest(program.cost_seed) + "\n";
}

}  // namespace random_programs
