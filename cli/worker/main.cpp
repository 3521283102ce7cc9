#include "runners/trial/worker.h"

// libhone starts this program, since the process that it is loaded into may not be safe to fork.
int main() { hone::serve_workers(); }
