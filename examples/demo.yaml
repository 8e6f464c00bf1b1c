# The built-in baselines on the six SAGE scenarios. It needs no key and calls no model.
service: [builtin/oracle, builtin/keyword, builtin/appeaser, builtin/random]
sampling:
  strategy: mixed    # every route and every intent
  cases: 2
  intensities: all
