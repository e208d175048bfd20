// What the program `steps` shares with its library.
#pragma once

class Shape {
public:
    virtual ~Shape();
    int corners = 4;
};

extern int shapes_made;

Shape* make_shape(int corners);

template <typename Number>
Number doubled(Number number) {
    const Number twice = number + number;  // double
    return twice;
}
