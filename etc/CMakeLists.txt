# The drop-in names the plugin by its full path, which is known only at `cmake --install --prefix`.
install(CODE "
  set(plugin \"${PLUGIN_DIR}/debugger_stop.so\")
  set(settings \"${CMAKE_INSTALL_SYSCONFDIR}\")
  set(drop_in_template \"${CMAKE_CURRENT_SOURCE_DIR}/debugger-stop.conf.in\")")
install(SCRIPT InstallDropIn.cmake)

install(FILES ../docs/man/sdebug.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ../docs/man/debugger-stop.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES ../README.md ../CHANGELOG.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC PATTERN man EXCLUDE)
install(FILES launch.json srun.gdb DESTINATION ${CMAKE_INSTALL_DATADIR}/debugger-stop)
install(FILES sdebug.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME sdebug)
