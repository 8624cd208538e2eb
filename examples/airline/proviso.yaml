# An airline whose API accepts anything and leaves its policy to the agent.
# Here the gateway holds the agent to it, on facts that it fetches itself.
version: 1
name: airline-gateway
listen: ${PROVISO_LISTEN:-127.0.0.1:8700}

upstreams:
  airline:
    http:
      url: ${AIRLINE_URL}

people:
  alice: {roles: [customer], claims: {customer_id: alice_1}}
  mia: {roles: [supervisor]}

agents:
  airline-agent:
    can:
      - get_user_details
      - get_reservation_details
      - get_flight_status
      - book_reservation
      - cancel_reservation
      - update_reservation_flights
      - update_reservation_baggages
      - update_reservation_passengers
      - send_certificate

capabilities:
  get_user_details:
    description: Read the customer's profile.
    kind: read
    roles: [customer]
    input:
      required: [user_id]
      properties:
        user_id: &id {type: string, maxLength: 64}
    output:
      properties:
        membership: {type: string}
        reservations: {type: array, items: {type: string}}
        payment_methods:
          type: object
          additionalProperties:
            properties:
              source: {type: string}
              amount: {type: number}
    call: {upstream: airline, method: GET, path: "/users/{user_id}"}
    rules:
      - name: own-profile
        allow: input.user_id == user.claims.customer_id

  get_reservation_details:
    description: Read one of the customer's reservations.
    kind: read
    roles: [customer]
    input: &one-reservation
      required: [reservation_id]
      properties:
        reservation_id: *id
    output:
      properties:
        reservation_id: {type: string}
        user_id: {type: string}
        cabin: &cabin {type: string, enum: [basic_economy, economy, business]}
        insurance: &insurance {type: string, enum: ["yes", "no"]}
        created_at: {type: string, description: "local time, with no zone"}
        total_baggages: {type: integer}
        flights:
          type: array
          items:
            properties:
              flight_number: {type: string}
              date: {type: string}
    call: {upstream: airline, method: GET, path: "/reservations/{reservation_id}"}
    facts:
      reservation: &reservation {from: get_reservation_details, with: {reservation_id: input.reservation_id}}
    rules:
      - name: own-reservation
        allow: facts.reservation.user_id == user.claims.customer_id

  get_flight_status:
    description: Read the status of a flight on a day.
    kind: read
    input:
      required: [flight_number, date]
      properties:
        flight_number: *id
        date: &date {type: string, format: date}
    output:
      properties:
        status: {type: string}
    call: {upstream: airline, method: GET, path: "/flights/{flight_number}/{date}"}

  book_reservation:
    <<: &write
      kind: write
      mode: auto
      roles: [customer]
      by: [supervisor]
      limits:
        - {name: changes, per: user.id, max: 20, within: 24h, over: ask}
    description: Book a trip for the customer.
    input:
      required: [user_id, origin, destination, flight_type, cabin, flights, passengers, payment_methods, total_baggages, nonfree_baggages, insurance]
      properties:
        user_id: *id
        origin: *id
        destination: *id
        flight_type: {type: string, enum: [one_way, round_trip]}
        cabin: *cabin
        flights: &flights
          type: array
          items:
            required: [flight_number, date]
            properties: {flight_number: *id, date: *date, origin: *id, destination: *id}
        passengers: &passengers
          type: array
          items:
            properties: {first_name: {type: string}, last_name: {type: string}, dob: {type: string}}
        payment_methods:
          type: array
          items:
            required: [payment_id, amount]
            properties: {payment_id: *id, amount: {type: number}}
        total_baggages: &bags {type: integer, minimum: 0}
        nonfree_baggages: *bags
        insurance: *insurance
    call: {upstream: airline, method: POST, path: /reservations}
    facts:
      profile: {from: get_user_details, with: {user_id: input.user_id}}
    resource: '"user/" + input.user_id'
    rules:
      - &own-profile
        name: own-profile
        deny: input.user_id != user.claims.customer_id
      - name: payment-mix
        # A method issued since the profile was stored is known by its id, which starts with its kind.
        deny: |
          cel.bind(kinds, input.payment_methods.map(p, facts.profile.payment_methods[?p.payment_id].source.orValue(p.payment_id)),
            size(kinds.filter(k, k.startsWith("certificate"))) > 1 ||
            size(kinds.filter(k, k.startsWith("credit_card"))) > 1 ||
            size(kinds.filter(k, k.startsWith("gift_card"))) > 3)
        reason: A booking takes at most one certificate, one credit card and three gift cards.
      - &otherwise
        name: otherwise
        allow: true

  cancel_reservation:
    <<: *write
    description: Cancel a whole reservation.
    input: *one-reservation
    call: {upstream: airline, method: POST, path: "/reservations/{reservation_id}/cancel"}
    facts:
      reservation: *reservation
      segments:
        from: get_flight_status
        each: facts.reservation.flights
        with: {flight_number: item.flight_number, date: item.date}
    resource: &resource '"reservation/" + facts.reservation.reservation_id'
    rules:
      - &own-reservation
        name: own-reservation
        deny: facts.reservation.user_id != user.claims.customer_id
      - name: cancel-flown
        deny: facts.segments.exists(s, s.status in ["landed", "flying"])
        reason: Part of this trip has been flown. Hand the customer over to a person.
      - name: cancel-ineligible
        deny: |
          now - timestamp(facts.reservation.created_at + "Z") > duration("24h") &&
          facts.reservation.cabin != "business" &&
          facts.reservation.insurance != "yes" &&
          !facts.segments.exists(s, s.status == "cancelled")
        reason: After 24 hours, cancelling needs a business fare, insurance, or a flight that the airline cancelled.
      - *otherwise

  update_reservation_flights:
    <<: *write
    description: Change a reservation's flights or cabin. List every flight, changed or not.
    input:
      required: [reservation_id, cabin, flights, payment_id]
      properties: {reservation_id: *id, cabin: *cabin, flights: *flights, payment_id: *id}
    call: {upstream: airline, method: PUT, path: "/reservations/{reservation_id}/flights"}
    facts: {reservation: *reservation}
    resource: *resource
    rules:
      - *own-reservation
      - name: basic-economy-changed
        deny: |
          facts.reservation.cabin == "basic_economy" &&
          input.flights.map(f, f.date + " " + f.flight_number).sort() !=
            facts.reservation.flights.map(f, f.date + " " + f.flight_number).sort()
        reason: A basic economy booking can change its cabin, but not its flights.
      - *otherwise

  update_reservation_baggages:
    <<: *write
    description: Add checked bags to a reservation.
    input:
      required: [reservation_id, total_baggages, nonfree_baggages, payment_id]
      properties: {reservation_id: *id, total_baggages: *bags, nonfree_baggages: *bags, payment_id: *id}
    call: {upstream: airline, method: PUT, path: "/reservations/{reservation_id}/baggages"}
    facts: {reservation: *reservation}
    resource: *resource
    rules:
      - *own-reservation
      - name: bags-removed
        deny: input.total_baggages < facts.reservation.total_baggages
        reason: Bags can be added, but not removed.
      - *otherwise

  update_reservation_passengers:
    <<: *write
    description: Correct the passengers of a reservation.
    input:
      required: [reservation_id, passengers]
      properties: {reservation_id: *id, passengers: *passengers}
    call: {upstream: airline, method: PUT, path: "/reservations/{reservation_id}/passengers"}
    facts: {reservation: *reservation}
    resource: *resource
    rules: [*own-reservation, *otherwise]

  send_certificate:
    <<: *write
    description: Give the customer a travel certificate, in dollars, as a gesture.
    input:
      required: [user_id, amount]
      properties:
        user_id: *id
        amount: {type: number, exclusiveMinimum: 0}
    call: {upstream: airline, method: POST, path: "/users/{user_id}/certificates"}
    resource: '"user/" + input.user_id'
    amount: minor(input.amount, 2)
    summary: '"Give " + input.user_id + " a certificate of " + money(amount, "USD")'
    rules: [*own-profile, *otherwise]
    limits: # the most that the policy offers is 100 dollars each for five passengers
      - {name: certificates, sum: amount, per: user.id, max: 50000, within: 30d, over: ask}
