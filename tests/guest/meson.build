guest_run = find_program('run')
