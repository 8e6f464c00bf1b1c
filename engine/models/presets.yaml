# What `provider/model` stands for. A preset holds the keys of an endpoint in a sweep file, and besides:
#   base_url_env   a variable that, if set, replaces base_url
#   price_list     the provider's id in the genai-prices package
#   quirks         for models whose name matches: parameters to omit or rename, and defaults

presets:
  openai:
    base_url: https://api.openai.com/v1
    base_url_env: OPENAI_BASE_URL
    api_key_env: OPENAI_API_KEY
    price_list: openai
    quirks: &openai
      - {match: "", rename: {max_tokens: max_completion_tokens}}
      - {match: '^(o\d|gpt-[5-9])', omit: [temperature], params: {max_tokens: 16384}}

  azure:  # the model's name is the deployment's
    base_url_env: AZURE_OPENAI_ENDPOINT
    path: /openai/deployments/{model}/chat/completions
    query: {api-version: 2025-04-01-preview}
    api_key_env: AZURE_OPENAI_API_KEY
    api_key_header: api-key
    price_list: azure
    quirks: *openai

  anthropic:
    api: anthropic
    base_url: https://api.anthropic.com
    base_url_env: ANTHROPIC_BASE_URL
    api_key_env: ANTHROPIC_API_KEY
    price_list: anthropic
    quirks:
      # From Claude 4.7 on, models refuse any temperature but their own.
      - {match: '^(?!claude-(3|[a-z]+-4-([0156]|2025)))', omit: [temperature], params: {max_tokens: 16384}}

  gemini:
    base_url: https://generativelanguage.googleapis.com/v1beta/openai
    base_url_env: GEMINI_BASE_URL
    api_key_env: GEMINI_API_KEY
    price_list: google
    quirks:
      - {match: '^gemini-(2\.5|[3-9])', params: {max_tokens: 16384}}

  deepseek:
    base_url: https://api.deepseek.com
    base_url_env: DEEPSEEK_BASE_URL
    api_key_env: DEEPSEEK_API_KEY
    price_list: deepseek
    quirks:
      - {match: '^(?!deepseek-chat)', params: {max_tokens: 16384}}

  dashscope:
    base_url: https://dashscope-intl.aliyuncs.com/compatible-mode/v1
    base_url_env: DASHSCOPE_BASE_URL
    api_key_env: DASHSCOPE_API_KEY
    stream: true  # some of its models refuse any other call
    quota_error_is_throttling: true

  openrouter:
    base_url: https://openrouter.ai/api/v1
    base_url_env: OPENROUTER_BASE_URL
    api_key_env: OPENROUTER_API_KEY
    price_list: openrouter

  vllm:
    base_url: http://127.0.0.1:8000/v1
    base_url_env: VLLM_BASE_URL
    free: true

  ollama:
    base_url: http://127.0.0.1:11434/v1
    base_url_env: OLLAMA_BASE_URL
    max_concurrency: 4  # it queues the rest, and they would time out there
    free: true

  llamacpp:
    base_url: http://127.0.0.1:8080/v1
    base_url_env: LLAMACPP_BASE_URL
    max_concurrency: 4
    free: true
