// Computes a table with no server, and prints it.

#include <cstdio>
#include <iostream>

#include "client/cpp/in_process/in_process.h"

int main() {
  const auto table = posenc::InProcessClient().GetTable(posenc::Sinusoidal(4),
                                                        posenc::Range(3));
  if (!table.ok()) {
    std::cerr << table.status() << "\n";
    return 1;
  }
  for (float value : table->values<float>()) std::printf("%f\n", value);
  return 0;
}
