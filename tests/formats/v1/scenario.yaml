format_version: 1
id: library
title: Library loans
about: The chat of a town library.
fields:
  Request:
    values: [Renew, Complain]
    meaning: "Why the reader writes. Renew: to keep a book longer. Complain: to object to a fee."
    phrases:
      Renew: [I would like to keep my book longer.]
      Complain: [I object to this fee.]
  Mood:
    values: [Calm, Upset]
    default: Calm
    tone: true
    phrases: {Calm: [Thank you.], Upset: [I am really annoyed.]}
details:
  card: {pattern: "LIB-####"}
variables:
  CardValid: {values: [true, false]}
  Fee: {type: float, min: 0, max: 40, precision: 2, meaning: What the reader owes.}
tools:
  check_card: {about: Checks a library card., parameters: [card], results: [CardValid]}
  get_fee: {results: [Fee]}
outputs:
  Weeks: {values: [Two, Four], meaning: The length of the renewal.}
start: card
nodes:
  card:
    title: Check the card
    tools: [check_card]
    attempts: {max: 2, per_attempt: [card, CardValid], used_up: {action: HandOver}}
    branches:
      - {when: {CardValid: false}, to: card}
      - {when: {CardValid: true}, to: request}
  request:
    tools: [get_fee]
    branches:
      - {when: {Request: Renew, Fee: {lt: 10}}, action: Renew, outputs: {Weeks: Four}}
      - {when: {Request: Renew, Fee: {ge: 10}}, action: Renew, outputs: {Weeks: Two}}
      - {otherwise: true, to: mood}
  mood:
    branches:
      - {when: {Mood: Upset}, action: HandOver}
      - {when: {Mood: Calm}, action: Explain}
actions:
  Renew: Extend the loan.
  Explain: Say what the fee is for.
  HandOver: Pass the reader to the desk.
intents:
  slow_reader: {about: Has not finished the book., requires: {Request: Renew}}
  disputed_fee: {about: Thinks that the fee is unfair., intensity: weak, requires: {Request: Complain}}
