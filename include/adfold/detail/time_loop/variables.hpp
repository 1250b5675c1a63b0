// The user's variables that a checkpointed loop knows, and where their contents lie.
#ifndef ADFOLD_DETAIL_TIME_LOOP_VARIABLES_HPP
#define ADFOLD_DETAIL_TIME_LOOP_VARIABLES_HPP

#include <adfold/checkpoint.h>

#include <adfold/cxx/view.hpp>
#include <iterator>
#include <vector>

namespace adfold::detail {

// Where some variables' contents lie now. A step may swap two vectors, so this is found afresh.
struct places {
  std::vector<ad_buffer> buffers;  // of reals and of plain data
  std::vector<window *> views;
};

template <class T, class = void>
constexpr bool is_contiguous = false;
template <class T>
constexpr bool is_contiguous<
    T, std::void_t<decltype(std::data(std::declval<T &>()) + std::size(std::declval<T &>()))>> =
    true;

// Its bytes are all of it: it has no padding, which a replay may fill otherwise, and no real.
template <class T>
constexpr bool is_plain_data = std::is_same_v<T, double> || std::is_same_v<T, float> ||
                               is_index<T> || std::has_unique_object_representations_v<T>;

template <class T, class = void>
constexpr bool is_view = false;
template <class T>
constexpr bool is_view<T, std::void_t<decltype(window_of(std::declval<T &>()))>> = true;

enum class role { state, parameter, work };

template <role Role, class T>
void find_places(T *first, size_t count, places &found) {
  using plain = std::remove_const_t<T>;
  if constexpr (is_view<plain>) {
    constexpr bool has_numbers = std::is_same_v<const typename T::value_type, const real>;
    static_assert(has_numbers || Role == role::parameter, "a step may only read an index map");
    for (size_t k = 0; has_numbers && k < count; k++) found.views.push_back(&window_of(first[k]));
  } else if constexpr (is_contiguous<T>) {
    for (size_t k = 0; k < count; k++)
      find_places<Role>(std::data(first[k]), std::size(first[k]), found);
  } else {
    static_assert(Role != role::work, "only views are work arrays; make others local to the step");
    static_assert(!std::is_const_v<T>,
                  "the loop sets this variable while a step runs, so it may "
                  "not be const; a constant need not be listed");
    if constexpr (std::is_same_v<plain, real>) {
      found.buffers.push_back(ad_buffer_scalars(static_cast<int64_t>(count), first));
    } else {
      static_assert(is_plain_data<plain>, "list this struct's members one by one");
      found.buffers.push_back(ad_buffer_bytes(static_cast<int64_t>(count * sizeof(T)), first));
    }
  }
}

struct variable {
  role kind;
  const void *address;
  void (*find)(const void *address, places &found);
};

template <role Role, class T>
variable variable_at(T &given) {
  return {Role, std::addressof(given), [](const void *address, places &found) {
            find_places<Role>(static_cast<T *>(const_cast<void *>(address)), 1, found);
          }};
}

inline void find_all(const std::vector<variable> &variables, role kind, places &found) {
  for (const variable &each : variables)
    if (each.kind == kind) each.find(each.address, found);
}

inline size_t bytes_of(const ad_buffer &buffer) noexcept {
  return static_cast<size_t>(buffer.count) * (buffer.scalars ? sizeof(ad_real) : 1);
}

inline char *first_byte_of(const ad_buffer &buffer) noexcept {
  return static_cast<char *>(buffer.scalars ? buffer.scalars : buffer.bytes);
}

}  // namespace adfold::detail

#endif
