# Give this file's path as USER_C_MODULES when building MicroPython's esp32 port.
add_library(usermod_vedette_sniffer INTERFACE)
target_sources(usermod_vedette_sniffer INTERFACE
    ${CMAKE_CURRENT_LIST_DIR}/core.c
    ${CMAKE_CURRENT_LIST_DIR}/binding.c
)
target_link_libraries(usermod INTERFACE usermod_vedette_sniffer)
