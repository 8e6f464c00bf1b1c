attributes:
  customer_type: {values: {consumer: 9, business: 1}}
  experience: {values: {first trip: 3, a few trips a year: 5, guide: 1}}
  activity: [hiking, cycle touring, winter camping, festivals]
open:
  trip: The trip that they are planning, and what worries them about it.
