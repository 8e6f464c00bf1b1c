# An agent without a procedure: only what it is meant to help with. The shop is invented.
id: outdoor_shop
title: Outdoor gear shop
about: The chat of an online shop for outdoor gear.
capabilities:
  product_advice: Get advice on a tent, sleeping bag, backpack, stove, jacket or boots, and its weight and price.
  shipping: Ask about shipping, delivery times and tracking.
  returns: Ask about a return, a refund, a repair or the warranty.
  payment: Ask about payment, gift cards and discounts.
