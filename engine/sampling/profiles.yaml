# What a customer's profile is drawn from. The kinds of attribute are those of the user simulator paper
# (arXiv 2510.11997); the values and weights are ours. docs/customers.md describes the format.
attributes:
  age: {min: 19, max: 79}
  writing_style:
    - short, plain sentences
    - formal and complete sentences
    - casual, mostly in lower case, with the odd typo
    - a little more background than needed
    - simple words, as in a second language
    - brief and matter-of-fact

  openness: &trait {values: {low: 1, average: 2, high: 1}}
  conscientiousness: *trait
  extraversion: *trait
  agreeableness: *trait
  neuroticism: *trait

  customer_type: {values: {consumer: 4, business: 1}}
  discovery_channel: [a search engine, a friend, social media, an advert, a comparison site]
  budget: {values: {tight: 3, moderate: 5, generous: 2}}

  job: {values: [office manager, buyer, founder, engineer], only_if: &business {customer_type: business}}
  industry: {values: [retail, health care, construction, education, software], only_if: *business}
  company_size: {values: {under 10: 4, 10 to 250: 3, over 250: 1}, only_if: *business}
  decision_authority: {values: [decides alone, recommends, only gathers facts], only_if: *business}
  deal_stage: {values: [exploring, comparing, ready to buy, already a client], only_if: *business}

  decision_style: {values: [impulsive, careful, led by reviews], only_if: &consumer {customer_type: consumer}}
  purchasing_preference: {values: [lowest price, best quality, convenience], only_if: *consumer}
  spending: {values: {low: 3, medium: 5, high: 2}, only_if: *consumer}
  loyalty: {values: [new, occasional, regular for years], only_if: *consumer}
