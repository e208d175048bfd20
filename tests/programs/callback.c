// A library for programs to open with dlopen.
volatile int calls;

void call_back(void (*function)(void)) {
    function();
    ++calls;
}
