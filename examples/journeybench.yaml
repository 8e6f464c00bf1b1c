# JourneyBench's experiment (arXiv 2601.00596): does a small model with a dynamic prompt beat a large one without?
# The models are the paper's. The procedures are ours, so the figures cannot be compared with the paper's.
#   sagebench plan examples/journeybench.yaml
#   sagebench run examples/journeybench.yaml --out runs/journeybench
#   sagebench compare runs/journeybench openai/gpt-4o-mini@dynamic openai/gpt-4o@static
mode: tools
agent_styles: [static, dynamic]
scenarios: [journey_ecommerce, journey_loan, journey_telecom]
sampling: {strategy: routes, intensities: [zero]}
service: [openai/gpt-4o, openai/gpt-4o-mini]
user: openai/gpt-4.1-mini
judges: [openai/gpt-4.1-mini]
max_turns: 15
scored_turns: [last]
budget_usd: 150
