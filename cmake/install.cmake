# `cmake --install`, and the Debian package. The program finds its runners in its own folder, through the link.
include(GNUInstallDirs)

set(programs ${CMAKE_INSTALL_LIBEXECDIR}/edgewise)
install(TARGETS edgewise DESTINATION ${programs})
# With those of other builds, which scripts/build has copied here.
install(DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ DESTINATION ${programs} USE_SOURCE_PERMISSIONS
        FILES_MATCHING PATTERN "edgewise-*")

set(made ${PROJECT_BINARY_DIR}/to_install)
cmake_path(RELATIVE_PATH programs BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR} OUTPUT_VARIABLE from_bin)
file(MAKE_DIRECTORY ${made})
file(CREATE_LINK ${from_bin}/edgewise ${made}/link SYMBOLIC)
install(FILES ${made}/link RENAME edgewise TYPE BIN)

# Installs what the program prints, given these arguments.
function(install_printed destination name)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:edgewise>\" ${ARGN} OUTPUT_FILE \"${made}/${name}\"
                                COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${made}/${name} DESTINATION ${destination})
endfunction()

install_printed(${CMAKE_INSTALL_MANDIR}/man1 edgewise.1 manual)
install_printed(${CMAKE_INSTALL_DATADIR}/bash-completion/completions edgewise "completion bash")
install_printed(${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions _edgewise "completion zsh")
install_printed(${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d edgewise.fish "completion fish")

install(FILES README.md TYPE DOC)
install(FILES LICENSE RENAME copyright TYPE DOC)
# libarchive is linked statically.
install(FILES /usr/share/doc/libarchive-dev/copyright RENAME libarchive.copyright TYPE DOC OPTIONAL)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The edgewise authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "It inspects, quantizes and compiles a model, measures its accuracy and speed\non a board over ssh or adb, and reports.")
# These are loaded or run on demand.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4, libssl3, libxlsxwriter4, openssh-client")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "adb, ocl-icd-libopencl1, qemu-user")
set(CPACK_EDGEWISE_BUILD ${PROJECT_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/debian_depends.cmake)
include(CPack)
