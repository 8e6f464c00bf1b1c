format_version: 1
scenarios: [./scenario.yaml]
seed: 7
sampling: {strategy: routes, cases: 1, repeats: 1, intensities: intent}
max_turns: 4
scored_turns: all
workers: 1
budget_usd: 5
knowledge: [faq.md]
endpoints:
  lab: {preset: vllm, free: false, max_concurrency: 8, requests_per_minute: 60000}
models:
  mock: {endpoint: lab, params: {max_tokens: 200}, price: {input: 1, output: 2}}
user: builtin/scripted
service: [mock, builtin/keyword, builtin/oracle]
judges: [builtin/judge]
