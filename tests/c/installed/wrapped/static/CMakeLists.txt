set(sdevent_USE_STATIC_LIBS ON)
find_package(sdevent REQUIRED)
add_executable(by_archive ../main.c)
target_link_libraries(by_archive ${WRAPPER} sdevent::sdevent)
