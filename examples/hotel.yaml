# A procedure of one's own, with the optional parts. Try it:
#   sagebench scenario routes examples/hotel.yaml
#   sagebench run --scenario examples/hotel.yaml --model builtin/keyword --out runs/hotel

id: hotel
title: Hotel bookings
about: The guest chat of a small hotel.

fields:
  Request:
    values: [Cancel, Extend]
    meaning: "Why the guest is writing. Cancel: to call off a booking. Extend: to stay longer."
    phrases:
      Cancel: [I have to cancel my booking., Please call off my stay.]
      Extend: [I would like to stay longer., Can I keep the room for a while more?]
  ExtraNights:
    type: int
    min: 1
    max: 14
    meaning: How many more nights the guest wants.
    phrases: ["I need {value} extra nights.", "Make it {value} more nights."]
  Mood:
    values: [Calm, Upset]
    meaning: "Calm: even-tempered. Upset: annoyed or angry."
    default: Calm
    tone: true
    phrases:
      Calm: [Thank you., I appreciate your help.]
      Upset: [I am really annoyed., This makes me angry.]

variables:
  HoursToArrival: {type: int, min: 0, max: 200, meaning: Hours until check-in.}

start: request
nodes:
  request:
    title: Kind of request
    branches:
      - {when: {Request: Cancel}, to: notice}
      - {when: {Request: Extend}, to: length}
  notice:
    title: Notice given
    about: Cancelling is free until a day before arrival.
    branches:
      - {when: {HoursToArrival: {ge: 24}}, action: Refund}
      - {when: {HoursToArrival: {lt: 24}, Mood: Upset}, action: HandOver}
      - {otherwise: true, action: Decline}
  length:
    title: Length of stay
    branches:
      - {when: {ExtraNights: {le: 3}}, action: AddNights}
      - {when: {ExtraNights: {gt: 3}}, action: HandOver}

actions:
  Refund: Cancel the booking and give the money back.
  Decline: Explain that it is too late for a refund.
  AddNights: Add the nights at the same rate.
  HandOver: Pass the guest to the front desk.

intents:
  plans_changed: {about: A trip has fallen through., intensity: weak, requires: {Request: Cancel}}
  likes_it_here: {about: Enjoys the stay and wants more of it., requires: {Request: Extend}}
