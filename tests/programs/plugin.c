// A library that `steps load` opens while it runs.
int plugin_entry(int number) {
    return number + 1;  // plugin
}
