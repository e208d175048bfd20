#include "shapes.hpp"

int shapes_made = 0;
thread_local int last_corners = 0;

Shape::~Shape() = default;

Shape* make_shape(int corners) {
    auto* shape = new Shape;
    shape->corners = last_corners = static_cast<int>(doubled(static_cast<long>(corners)) / 2);
    ++shapes_made;  // count
    return shape;
}
