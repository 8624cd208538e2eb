openapi: 3.0.3
info: {title: Shop, version: "1"}
servers:
  - url: "https://{region}.shop.example.com/v1"
    variables: {region: {default: eu}}
paths:
  /search:
    get:
      operationId: search
      summary: Search the shop
      parameters:
        - {name: tags, in: query, schema: {$ref: "#/components/schemas/Words"}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: words, in: query, style: spaceDelimited, schema: {$ref: "#/components/schemas/Words"}}
        - {name: pipes, in: query, style: pipeDelimited, schema: {type: array}}
        - {name: filter, in: query, style: deepObject, explode: true, schema: {type: object}}
        - {name: point, in: query, schema: {type: object, properties: {x: {type: integer}, y: {type: integer}}}}
        - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: "page[size]", in: query, schema: {type: integer, example: 0x10}}
        - {name: key, in: query, schema: {type: string}}
        - {name: X-Trace, in: header, schema: {$ref: "#/components/schemas/Words"}}
        - {name: Authorization, in: header, required: true, schema: {type: string}}
  /map/{cell}/{layers}:
    get:
      parameters:
        - {name: cell, in: path, required: true, style: label, schema: {type: integer}}
        - {name: layers, in: path, required: true, style: matrix, schema: {$ref: "#/components/schemas/Words"}}
  /orders/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer, format: int64, readOnly: true}}
    put:
      operationId: orders/update
      parameters:
        - {name: id, in: query, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/xml: {schema: {$ref: "#/components/schemas/Order"}}
          application/json: {schema: {$ref: "#/components/schemas/Order"}}
      responses:
        201: {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
    delete:
      operationId: orders/cancel
      parameters:
        - {name: force, in: query, schema: {type: boolean}}
      requestBody:
        content: {application/json: {schema: {properties: {why-so: {type: string}, by: {type: string}}}}}
    patch:
      operationId: orders/patch
      requestBody:
        content:
          application/json-patch+json:
            schema: {type: array, items: {type: object, properties: {op: {type: string}}}}
  /checkout:
    post:
      operationId: checkout
      tags: [payments]
      requestBody:
        content:
          application/x-www-form-urlencoded:
            encoding: {expand: {style: deepObject, explode: true}}
            schema:
              type: object
              properties:
                items: {type: array, items: {type: object, properties: {price: {type: string}}}}
                metadata: {type: object, additionalProperties: {type: string}}
                expand: {$ref: "#/components/schemas/Words"}
                codes: {$ref: "#/components/schemas/Words"}
  /pay:
    post:
      operationId: pay
      tags: [payments]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - {type: object, required: [kind], properties: {kind: {enum: [card]}, last4: {type: string, pattern: '^(?!0000)\d{4}$'}}}
                - {type: object, required: [kind], properties: {kind: {enum: [bank]}, iban: {type: string}}}
  /notes:
    post: {operationId: note, requestBody: {content: {text/plain: {}}}}
  /tree:
    post: {operationId: tree, requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}}}
  /upload:
    post: {requestBody: {content: {multipart/form-data: {schema: {type: object}}}}}
  /broken:
    get: {parameters: [{name: a, in: query, schema: {$ref: "#/components/schemas/Gone"}}]}
  /outside:
    get: {parameters: [{$ref: "common.yaml#/page"}]}
  /session:
    get: {parameters: [{name: sid, in: cookie, required: true, schema: {type: string}}]}
components:
  securitySchemes:
    key: {type: apiKey, in: query, name: key}
  schemas:
    Words: {type: array, items: {type: string}}
    Tree:
      type: object
      properties:
        name: {type: string}
        children: {type: array, items: {$ref: "#/components/schemas/Tree"}}
    Order:
      allOf:
        - type: object
          required: [id, created]
          properties:
            id: {type: string}
            created: {type: string, readOnly: true}
        - type: object
          properties:
            note: {type: string, nullable: true}
            cents: {type: integer, minimum: 0, exclusiveMinimum: true}
            address: {type: object, properties: {city: {type: string}}}
