# Defines sdevent::sdevent, and sdevent::daemon, which brings that in too.
# They are the shared libraries, unless sdevent_USE_STATIC_LIBS is set.

if(TARGET sdevent::sdevent)
  return()
endif()

function(_sdevent_add_targets)
  # The installation may have been moved, as into a sysroot, or found through a link, as /lib is one.
  get_filename_component(libdir "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
  get_filename_component(found_at "${libdir}" REALPATH)
  get_filename_component(installed_at "@ABSOLUTE_LIBDIR@" REALPATH)
  if(found_at STREQUAL installed_at)
    set(libdir "@ABSOLUTE_LIBDIR@")
  endif()
  get_filename_component(includedir "${libdir}/@PREFIX_FROM_LIBDIR@/include" ABSOLUTE)

  foreach(name sdevent sdevent-daemon)
    if(sdevent_USE_STATIC_LIBS)
      add_library(sdevent::lib${name} STATIC IMPORTED)
      set_target_properties(sdevent::lib${name} PROPERTIES IMPORTED_LOCATION "${libdir}/lib${name}.a")
      target_link_libraries(sdevent::lib${name} INTERFACE @SYSTEM_LIBRARIES@)
    else()
      add_library(sdevent::lib${name} SHARED IMPORTED)
      set_target_properties(sdevent::lib${name} PROPERTIES
        IMPORTED_LOCATION "${libdir}/lib${name}.so.0" IMPORTED_SONAME "lib${name}.so.0")
    endif()
    target_include_directories(sdevent::lib${name} INTERFACE "${includedir}/${name}")
  endforeach()

  # The anchor keeps libsdevent, despite --as-needed, in a program that uses it only through another library.
  add_library(sdevent::sdevent INTERFACE IMPORTED)
  target_link_libraries(sdevent::sdevent INTERFACE
    "-Wl,-u,sdevent_anchor" "${libdir}/libsdevent_nonshared.a" sdevent::libsdevent)

  add_library(sdevent::daemon INTERFACE IMPORTED)
  target_link_libraries(sdevent::daemon INTERFACE sdevent::libsdevent-daemon sdevent::sdevent)
endfunction()

_sdevent_add_targets()
