# Two routes, of 4 calls with 5 values and of 3 calls with 3. Five calls can fail, and the iban can be missing.
id: returns
about: A shop's returns desk.
fields:
  request: {values: [Return], phrases: {Return: I want to return an item.}}
details:
  order: {pattern: "ORD-####"}
  iban: {pattern: "IB######"}
variables:
  item: {pattern: "SKU-###"}
  price: {type: int, min: 100, max: 100}
  returnable: {values: [true, false]}
tools:
  find_order: {parameters: [order], results: [item, price]}
  check_item: {parameters: [item], results: [returnable]}
  send_label: {parameters: [order]}
  refund: {parameters: {iban: iban, amount: price}}
  decline: {parameters: [order]}
  opening_hours: {optional: true}
start: order
nodes:
  order: {tools: [find_order], next: policy}
  policy:
    tools: [check_item]
    branches:
      - {when: {returnable: true}, to: label}
      - {when: {returnable: false}, action: decline}
  label: {tools: [send_label], next: money}
  money: {action: refund}
actions: [refund, decline]
