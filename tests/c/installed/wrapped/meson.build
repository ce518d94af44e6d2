project('wrapped', 'c')

wrapper = declare_dependency(link_args: get_option('wrapper'))
executable('by_pkg_config', 'main.c', dependencies: [wrapper, dependency('sdevent')])
