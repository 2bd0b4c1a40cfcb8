# A project of its own, which uses an installed jitkeep.
cmake_minimum_required(VERSION 3.25)
project(quickstart CXX)

find_package(jitkeep REQUIRED)
add_executable(quickstart main.cpp)
target_link_libraries(quickstart PRIVATE jitkeep::jitkeep)
