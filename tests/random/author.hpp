// Writes a program from choices. Every read that counts is in range, and no element is assigned
// twice, so the library must never refuse one.
#ifndef ADFOLD_TESTS_RANDOM_AUTHOR_HPP
#define ADFOLD_TESTS_RANDOM_AUTHOR_HPP

#include "random/program.hpp"

namespace random_programs {

// Calls that make choices never stand side by side as arguments, whose order C++ leaves open.
class Author {
 public:
  Author(Choices &choices, Style style) : c_(choices), style_(style) {}
  Program Write();

 private:
  using Node = const Expression *;
  using Kind = Expression::Kind;

  static constexpr const char *kTests[] = {"less",    "greater_equal", "less_equal",
                                           "greater", "equal",         "not_equal"};

  // What an expression may be made of, at the place that is being written.
  struct Scope {
    RangeList ranges;
    Expressions shared;
    Expressions carried;  // by a recurrence: in its step the previous values, and then its results
    Node guarded = nullptr;  // an index that a select around this place keeps below the limit
    int64_t guarded_limit = 0;
    int64_t room = 1;  // for further ranges
  };

  // author_data.cpp: sizes, arrays, ranges and indices.
  int64_t Extent(int64_t room);
  int NewInput(Integers extents);
  int NewResult(Integers extents);
  void MarkWritten(int array);
  int OpenRange(bool fills_the_room = false);
  Range RaggedRange(int64_t longest);
  int64_t Points(const RangeList &ranges) const;
  Node Integer(int64_t integer) { return Make({Expression::kInteger, {}, 0, integer}); }
  Node By(Kind kind, Node index, int64_t integer) { return Make({kind, {index}, 0, integer}); }
  Node Lookup(const Range &range, int64_t limit);
  Node Anywhere();
  Node Within(int64_t extent, bool may_use_values = true);
  Expressions PlaceIn(int array);
  int FittedInput(Expressions &place);
  int ReadableArray();

  // author_expressions.cpp
  Node Make(Expression expression);
  Node Number(double number) { return Make({Expression::kNumber, {}, 0, 0, number}); }
  Node Apply(std::string_view name, Expressions operands);
  Node ValueOf(Node index) { return Make({Expression::kValueOf, {index}}); }
  Node Keep(Node expression, RangeSet ranges);
  Node Read();
  Node Record();
  Node Leaf();
  Node Condition(int depth);
  Node IntoDomain(Operation::Domain domain, Node x);
  Node Intrinsic(int depth);
  Node Guarded(int depth);
  const Reducer &AnyReducer(bool may_be_wide);
  Expressions Terms(const Reducer &reducer, int64_t count, int depth);
  Node Nested(int depth);
  Node Real(int depth);
  void AddRecurrence(int number, int range);

  // author.cpp: statements.
  RangeList RangesIn(RangeSet ranges) const;
  bool IsBox(const RangeList &ranges) const;
  void Shuffle(RangeList &ranges);
  Integers Tabulate(Item &item, size_t rank);
  void AddMap();
  void AddFold();
  void AddLocation();
  void AddScan();
  void AddAssignments();
  void AddScatters();
  void AddStore(int array, const Reducer *reducer, Expressions place);
  bool IsFree(int array) const;
  void AddItem();
  void AddStatement();
  void AddDenseStatement();
  Expressions OwnPlace();
  void AddLink(const Integers &extents, int64_t low);
  void AddChain();

  Choices &c_;
  Style style_;
  Program program_;
  Statement statement_;
  Scope scope_;
  std::vector<int> chained_;  // in a chain: the arrays with an element for each point
  int64_t side_ = 1;          // an extent that many ranges and arrays share
  int depth_ = 0, slots_ = 0;
  bool is_wild_ = false;  // it leaves domains, and has infinities and NaNs among its inputs
};

}  // namespace random_programs

#endif
