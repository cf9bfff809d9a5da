// Who frees what, in the structures of Arrow's C interface.
#pragma once

#include <memory>
#include <vector>

namespace prof::arrow {

// Makes the release of a schema, an array or a stream delete `owned`.
template <class Item, class Owned>
void own(Item& item, std::unique_ptr<Owned> owned) {
  item.private_data = owned.release();
  item.release = [](Item* released) {
    delete static_cast<Owned*>(released->private_data);
    released->release = nullptr;
  };
}

// Of a schema or an array. A consumer may move any of them out, to keep it for longer.
template <class Item>
class Children {
 public:
  explicit Children(std::size_t count) : items_(count) {
    for (Item& item : items_) pointers_.push_back(&item);
  }
  ~Children() {
    for (Item& item : items_) {
      if (item.release != nullptr) item.release(&item);
    }
  }
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;

  Item& operator[](std::size_t index) { return items_[index]; }

  friend void adopt(Item& parent, std::unique_ptr<Children> children) {
    parent.n_children = std::ssize(children->items_);
    parent.children = children->pointers_.data();
    own(parent, std::move(children));
  }

 private:
  std::vector<Item> items_;
  std::vector<Item*> pointers_;
};

}  // namespace prof::arrow
