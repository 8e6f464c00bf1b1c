# The built-in baselines in tools mode, with and without the controller. It needs no key and calls no model.
mode: tools
agent_styles: [static, dynamic]
scenarios: [journey_ecommerce, journey_loan, journey_telecom]
service: [builtin/oracle, builtin/keyword, builtin/appeaser, builtin/random]
sampling: {strategy: routes}    # each route, and each place where it can break off
