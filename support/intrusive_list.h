#pragma once

#include <utility>

namespace jitkeep {

/// A base class that lets an object sit in one IntrusiveList for each Tag, with no allocation.
template <class Tag>
class ListHook {
 public:
  ListHook() = default;
  ListHook(const ListHook&) = delete;
  ListHook& operator=(const ListHook&) = delete;

 private:
  template <class, class>
  friend class IntrusiveList;

  ListHook* previous_ = this;
  ListHook* next_ = this;
};

/// Does not own its items.
template <class T, class Tag>
class IntrusiveList {
 public:
  bool empty() const { return head_.next_ == &head_; }
  T& front() const { return static_cast<T&>(*head_.next_); }
  T& back() const { return static_cast<T&>(*head_.previous_); }

  T* first() const { return after(head_); }  ///< Null if it is empty.

  /// Null after the last.
  T* after(const ListHook<Tag>& item) const {
    return item.next_ != &head_ ? static_cast<T*>(item.next_) : nullptr;
  }

  /// `visit` may remove the item that it is given.
  void for_each(const auto& visit) const {
    for (T* next = first(); next != nullptr;) visit(*std::exchange(next, after(*next)));
  }

  /// Moves the item here if it is already in a list.
  void push_back(ListHook<Tag>& item) {
    remove(item);
    item.previous_ = head_.previous_;
    item.next_ = &head_;
    head_.previous_->next_ = &item;
    head_.previous_ = &item;
  }

  /// Takes the item out of whichever list holds it, if any.
  static void remove(ListHook<Tag>& item) {
    item.previous_->next_ = item.next_;
    item.next_->previous_ = item.previous_;
    item.previous_ = item.next_ = &item;
  }

 private:
  ListHook<Tag> head_;
};

}  // namespace jitkeep
