cmake_minimum_required(VERSION 3.16)
project(wrapped C)

# First, so that it does not see the targets below.
add_subdirectory(static)

find_package(PkgConfig REQUIRED)
pkg_check_modules(FLAGS REQUIRED IMPORTED_TARGET sdevent)
add_executable(by_pkg_config main.c)
target_link_libraries(by_pkg_config ${WRAPPER} PkgConfig::FLAGS)

find_package(sdevent 0.1 REQUIRED)
add_executable(by_package main.c)
target_link_libraries(by_package ${WRAPPER} sdevent::sdevent)
add_executable(daemon ../daemon.c)
target_link_libraries(daemon sdevent::daemon)
