test('layers', find_program('check.py'), protocol: 'tap', suite: ['host', 'quick'])
