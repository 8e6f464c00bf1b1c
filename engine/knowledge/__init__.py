"""A company's own catalogues, FAQs and articles: reading them, and finding what suits a goal or a question."""
